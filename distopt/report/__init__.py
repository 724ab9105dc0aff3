"""Self-contained HTML pages: the shared look in `page`, and the report of a study."""
