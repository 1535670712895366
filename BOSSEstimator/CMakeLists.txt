slicerMacroBuildScriptedModule(
  NAME BOSSEstimator
  SCRIPTS BOSSEstimator.py
  RESOURCES Resources/Icons/BOSSEstimator.svg
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT BOSSEstimator.py)
endif()
