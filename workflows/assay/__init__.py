"""The command `assay`: plates read from files, and the page that shows them."""
