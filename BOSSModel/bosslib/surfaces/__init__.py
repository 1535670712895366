"""From a segmentation to the surfaces that registration takes."""
