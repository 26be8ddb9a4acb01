"""The backend protocols, how backends are found, and what they share. Imports no solver."""
