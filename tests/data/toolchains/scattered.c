/* The tests know these lines by their numbers. The unlikely branch puts `inner` in two pieces. */
volatile int sink;

static inline __attribute__((always_inline)) void inner(void) {
    if (__builtin_expect(sink, 0))
        sink = 0x11223344;
}

void outer(void) {
    inner();
    sink = 4;
}
