"""From a camera rig to rectified views, and from disparities back to metres."""
