# Run by CPack on the staged files. Under /usr, Debian's zsh looks for completions in a folder of its own.
set(zsh ${CPACK_TEMPORARY_DIRECTORY}/runtime/usr/share/zsh)
if(EXISTS ${zsh}/site-functions)
  file(RENAME ${zsh}/site-functions ${zsh}/vendor-completions)
endif()
