"""Rows of cells to named columns: what text files and workbooks share."""
