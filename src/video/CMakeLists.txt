thimble_part(video thimble_media)
