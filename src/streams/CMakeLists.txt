thimble_part(streams thimble_tasks)
thimble_small(thimble_streams)
