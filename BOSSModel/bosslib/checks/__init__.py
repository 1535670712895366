"""Whether a segmentation is plausible, judged against the articulated fit."""
