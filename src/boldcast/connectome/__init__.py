"""From ROI signals to denoised series, connectivity, node features and their tables."""
