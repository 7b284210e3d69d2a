// Starts and finishes.
#include "support.h"

int main(void) {
    start();
    return finish();
}
