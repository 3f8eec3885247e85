"""From a document to HTML, PDF and Word, through Quarto."""
