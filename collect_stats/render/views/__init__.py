"""A result as a document for people, as rows for CSV and as data for JSON."""
