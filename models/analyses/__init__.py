"""The SLIM paper's offline analyses. Each saves pictures and tables, and none is on the live path."""
