"""Reading DICOM: CT series, SEG and RTSTRUCT. No patient's name, ID or date is read, so none can be passed on."""
