"""What people look at: the viewer, videos and the report."""
