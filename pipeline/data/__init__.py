"""Files in and out: images, maps and dataset folders."""
