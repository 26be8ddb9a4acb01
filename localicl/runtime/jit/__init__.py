"""How a kernel becomes machine code: its key, the compiler and its process, the store, and linking."""
