/* Stamps the object with the version of fortlift's ABI, so that a link can reject an object for another version. */
#ifndef FORTLIFT_ABI_H
#define FORTLIFT_ABI_H

#if !defined(__CUDA_ARCH__) && !defined(__ASSEMBLER__)
__asm__(".ident \"fortlift ABI 4\"");
#endif

#endif
