cmake_minimum_required(VERSION 3.28)

project(BOSS)

# The only place with the project's URLs, which the catalog reads literally. See docs/release.md for OWNER.
set(EXTENSION_HOMEPAGE "https://github.com/OWNER/SlicerBOSS")
set(EXTENSION_ICONURL "https://raw.githubusercontent.com/OWNER/SlicerBOSS/main/Resources/Icons/BOSS.png")
set(EXTENSION_SCREENSHOTURLS "https://raw.githubusercontent.com/OWNER/SlicerBOSS/main/Resources/Screenshots/BOSS.png")

set(EXTENSION_CONTRIBUTORS "The BOSS contributors")
set(EXTENSION_DESCRIPTION "Registers CT segmentations to an articulated statistical model of bones, organs and skin, and estimates a patient's anatomy from sex, height and weight.")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(BOSSModel)
add_subdirectory(BOSSRegistration)
add_subdirectory(BOSSEstimator)
slicerMacroBuildScriptedModule(NAME BOSSScripts SCRIPTS Resources/Scripts/boss_batch.py)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
