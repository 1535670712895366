"""Fitting the model to a scan: placement, then the articulated fit, then free-form (sections 2.3 and 2.4)."""
