# The build writes this module.
KEEL: str
TORCH: str
