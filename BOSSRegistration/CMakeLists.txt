slicerMacroBuildScriptedModule(
  NAME BOSSRegistration
  SCRIPTS BOSSRegistration.py
  RESOURCES Resources/Icons/BOSSRegistration.svg Resources/Icons/BOSSSyntheticTorso.png
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT BOSSRegistration.py)
endif()
