"""What all outside agents share: a sandboxed copy, `evaluate`, and the transcript."""
