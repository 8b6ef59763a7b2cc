"""`learn critiques`: a teacher's critique and repair of each decisive step, as training rows."""
