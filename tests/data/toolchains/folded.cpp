volatile int sink;

#ifdef APART
#define AUDIO 0x55667788
#else
#define AUDIO 0x11223344
#endif

#ifndef NO_AUDIO
__declspec(dllexport) void decode_audio() { sink = AUDIO; }
#endif
__declspec(dllexport) void decode_video() { sink = 0x11223344; }

__declspec(dllexport) void mix() { sink = 0x19283746; }
static __declspec(noinline) void blend() { sink = 0x19283746; }

__declspec(dllexport) void alone() {
    blend();
    sink = 0x0a0b0c0d;
}
