// A call that takes a millisecond, on a runtime that pauses for fifteen whenever it runs tasks after
// any calls. The clock is the script's own, so both are exact.

let nowNs = 0;
let isPauseDue = false;

process.hrtime = () => [0, nowNs];

export function work() {
    nowNs += 1e6;
    if (!isPauseDue) {
        isPauseDue = true;
        setImmediate(() => {
            nowNs += 15e6;
            isPauseDue = false;
        });
    }
    return 1;
}
