"""This package writes the report, one web page that is drawn from the named queries."""
