"""Kinds of file that the formats read: an official checkout, and a spreadsheet."""
