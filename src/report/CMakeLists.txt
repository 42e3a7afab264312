thimble_part(report thimble_base)
# Nothing here is hot, and code pages count towards the budget.
target_compile_options(thimble_report PRIVATE $<$<CONFIG:Release>:-Os>)
