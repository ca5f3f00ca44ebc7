/* Stands in for libedgetpu: a delegate that leaves every operation to the CPU.
 * STAND_IN_CORAL=absent refuses to open; =abort kills the process from a thread of its own,
 * as a failed USB transfer does. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    void *data;
    int (*prepare)(void *context, void *delegate);
    void *unused[8];
} Delegate;

static int is(const char *mode) {
    const char *wanted = getenv("STAND_IN_CORAL");
    return wanted && !strcmp(wanted, mode);
}

static void *transfer(void *unused) {
    fputs("F driver/usb/usb_driver.cc:1148] USB transfer error 5\n", stderr);
    abort();
}

static int prepare(void *context, void *delegate) {
    pthread_t thread;
    if (is("abort") && !pthread_create(&thread, NULL, transfer, NULL)) pthread_join(thread, NULL);
    return 0;
}

Delegate *tflite_plugin_create_delegate(char **keys, char **values, size_t n, void *report) {
    static Delegate delegate = {NULL, prepare};
    return is("absent") ? NULL : &delegate;
}

void tflite_plugin_destroy_delegate(Delegate *delegate) {}
