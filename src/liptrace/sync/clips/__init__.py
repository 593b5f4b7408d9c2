"""From who speaks when to clips: where a recording is cut, and what is measured of each part."""
