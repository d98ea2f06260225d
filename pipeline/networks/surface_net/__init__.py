"""SurfaceNet: it tells each pixel whom to believe, and each then fits a plane to what it believes."""
