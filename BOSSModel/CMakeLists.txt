# The backend of all three modules. Slicer installs them into one folder, which is on its Python path.
file(GLOB_RECURSE backend_scripts RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS bosslib/*.py)
file(GLOB backend_data RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS bosslib/data/*)
slicerMacroBuildScriptedModule(
  NAME BOSSBackend
  SCRIPTS ${backend_scripts}
  RESOURCES ${backend_data}
  )

slicerMacroBuildScriptedModule(
  NAME BOSSModel
  SCRIPTS BOSSModel.py
  RESOURCES Resources/Icons/BOSSModel.svg
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT BOSSModel.py)
endif()
