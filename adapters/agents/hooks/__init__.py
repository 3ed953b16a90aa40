"""Code that runs inside an outside agent, on its Python. The harness only copies it there."""
