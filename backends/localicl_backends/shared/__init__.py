"""What several engines are built on: circuits, lists of descriptions and row arithmetic."""
