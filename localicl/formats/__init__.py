"""Problems to and from files."""
