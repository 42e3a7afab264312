# Run by CPack on the staged files.

# Under /usr, Debian's zsh looks for completions in a folder of its own.
set(zsh ${CPACK_TEMPORARY_DIRECTORY}/runtime/usr/share/zsh)
if(EXISTS ${zsh}/site-functions)
  file(RENAME ${zsh}/site-functions ${zsh}/vendor-completions)
endif()

set(documents ${CPACK_TEMPORARY_DIRECTORY}/runtime/usr/share/doc/thimble)
if(EXISTS ${documents} AND CPACK_THIMBLE_LICENCES)
  file(COPY ${CPACK_THIMBLE_LICENCES}/ DESTINATION ${documents}/licences)
endif()
