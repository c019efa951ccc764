// Work in a program, a library, two threads, a child process, the kernel, and a program that the child becomes.
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef ROUNDS
#define ROUNDS 10000000
#endif
#define SPIN(rounds) for (volatile int i = 0; i < (rounds); i++)

#ifdef LIBRARY
static void mix(void) { SPIN(ROUNDS); }
void play(void) { mix(); SPIN(ROUNDS / 2); }
#else
void play(void);

static void draw(void) { SPIN(ROUNDS); }
static void compile(void) { SPIN(ROUNDS); }
static void load(void) { SPIN(ROUNDS); }
static void ask_the_kernel(void) { SPIN(ROUNDS / 200) syscall(SYS_getppid); }

static void *audio(void *unused) {
    pthread_setname_np(pthread_self(), "Audio 1");
    play();
    return unused;
}

int main(int count, char **words) {
    if (count == 1) {
        compile();
        return 0;
    }
    pthread_t thread;
    pthread_create(&thread, 0, audio, 0);
    draw();
    ask_the_kernel();
    pthread_join(thread, 0);
    if (fork() == 0) {
        load();
        execl(words[1], words[1], (char *)0);
    }
    wait(0);
    return 0;
}
#endif
