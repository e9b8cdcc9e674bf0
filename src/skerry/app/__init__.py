"""`skerry app`: the local page that leads from ratings to a finished codebook. It needs the extra `app`."""
