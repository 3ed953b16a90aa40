"""What the commands print. Imported only when one runs."""
