/* Gives the kernels of each family of x86 CPUs pages of their own, for kernels/unused_families.h. */
SECTIONS {
  .text.kernels : ALIGN(4096) {
    HIDDEN(thimble_kernels_avx512 = .);
    *(.text.*7thimble7kernels6N_AVX3*)
    *libthimble_kernels.a:avx512*(.text.*)
    . = ALIGN(4096);
    HIDDEN(thimble_kernels_avx2 = .);
    *(.text.*7thimble7kernels6N_AVX2*)
    *libthimble_kernels.a:avx*(.text.*)
    . = ALIGN(4096);
    HIDDEN(thimble_kernels_sse4 = .);
    *(.text.*7thimble7kernels6N_SSE4*)
    *libthimble_kernels.a:sse4*(.text.*)
    . = ALIGN(4096);
    HIDDEN(thimble_kernels_portable = .);
    *(.text.*7thimble7kernels8N_SCALAR* .text.*7thimble7kernels8N_EMU128*)
    . = ALIGN(4096);
    HIDDEN(thimble_kernels_end = .);
  }
} INSERT AFTER .text;
