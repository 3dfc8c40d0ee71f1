/* What differs between the cores of the boards. */
#include <stdint.h>

#ifdef __arm__

/* From the board's linker script. */
extern char _moc_tls_offset[];

/* A Cortex-M has no register for this. start.c gives it to the compiler's code. */
extern uintptr_t moc_thread_pointer;

static inline void use_thread_variables(char *variables)
{
    moc_thread_pointer = (uintptr_t)variables - (uintptr_t)_moc_tls_offset;
    __asm__ volatile("" : : : "memory");
}

static inline uintptr_t mask_interrupts(void)
{
    uintptr_t before;
    __asm__ volatile("mrs %0, primask\ncpsid i" : "=r"(before) : : "memory");
    return before;
}

static inline void restore_interrupts(uintptr_t before)
{
    __asm__ volatile("msr primask, %0" : : "r"(before) : "memory");
}

#else

enum { INTERRUPTS = 1 << 3 };

static inline void use_thread_variables(char *variables)
{
    __asm__ volatile("mv tp, %0" : : "r"(variables) : "memory");
}

static inline uintptr_t mask_interrupts(void)
{
    uintptr_t before;
    __asm__ volatile(".option push\n.option arch, +zicsr\ncsrrci %0, mstatus, %1\n.option pop"
                     : "=r"(before) : "i"(INTERRUPTS) : "memory");
    return before;
}

static inline void restore_interrupts(uintptr_t before)
{
    __asm__ volatile(".option push\n.option arch, +zicsr\ncsrs mstatus, %0\n.option pop"
                     : : "r"(before & INTERRUPTS) : "memory");
}

#endif
