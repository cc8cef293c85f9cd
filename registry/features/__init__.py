"""One folder for each capability, with its file formats, planning, statistics and writers."""
