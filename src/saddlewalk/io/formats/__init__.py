"""One reader for each file format. Each gives raw columns, with no clock yet."""
