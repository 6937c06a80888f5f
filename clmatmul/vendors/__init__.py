"""A folder for each vendor, with its record (core/vendor.py), and what those folders share."""
