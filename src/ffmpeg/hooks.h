// Leads the allocations of FFmpeg and of its codecs' libraries past the Account that is in use.
//
// FFmpeg has no way to be given an allocator. So the GOT slots through which those libraries call malloc and its kin
// are pointed at functions here, which ask the account and then call malloc themselves. An FFmpeg that is linked into
// the plug-in has no slots of its own, and the linker's --wrap does the same for it.
//
// A counted block is a little longer than was asked, and ends in a tag that names its account and its cost:
//
//   | what was asked for | malloc's slack | account, cost, seal |   <- malloc_usable_size()
//
// It is an ordinary block in every other way, and that makes the hooks safe in someone else's process. Whoever else
// uses FFmpeg there has no account, takes no lock and gets plain blocks. Anyone may free either kind. A profiler or a
// sanitizer sees them all, whether it came before the hooks or after.
#pragma once

namespace thimble::ffmpeg {

// The first call sets them, for as long as the process lives. Throws if the kernel will not let it.
void hook_allocations();

}  // namespace thimble::ffmpeg
