"""What a fitted model used, from held-out scans."""
