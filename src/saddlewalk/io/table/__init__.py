"""Raw columns to the table that users get: its clock, its series and its missing values."""
