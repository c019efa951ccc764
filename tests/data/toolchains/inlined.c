/* The tests know these lines by their numbers. */
volatile int sink;

static inline __attribute__((always_inline)) void inner(void) {
    sink = 0x11223344;
}

static inline __attribute__((always_inline)) void middle(void) {
    sink = 1;
    inner();
    sink = 2;
}

static __attribute__((noinline)) void hidden(void) {
    sink = 0x55667788;
}

void outer(void) {
    sink = 3;
    middle();
    hidden();
    sink = 4;
}
