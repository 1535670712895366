# cmake -P Resources/Catalog/update.cmake
# Copies the repository's URL from CMakeLists.txt into the catalog entry.
file(READ ${CMAKE_CURRENT_LIST_DIR}/../../CMakeLists.txt project)
string(REGEX MATCH "EXTENSION_HOMEPAGE \"([^\"]+)\"" _ "${project}")
set(homepage ${CMAKE_MATCH_1})
file(READ ${CMAKE_CURRENT_LIST_DIR}/BOSS.json entry)
string(REGEX REPLACE "\"scm_url\": \"[^\"]*\"" "\"scm_url\": \"${homepage}.git\"" entry "${entry}")
file(CONFIGURE OUTPUT ${CMAKE_CURRENT_LIST_DIR}/BOSS.json CONTENT "${entry}" @ONLY NEWLINE_STYLE LF)
