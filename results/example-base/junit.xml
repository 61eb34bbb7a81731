<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="10" skipped="0" failures="0" errors="0">
    <testsuite name="tickswarm steady" tests="10" skipped="0" errors="0" failures="0">
        <testcase name="bots joined" classname="tickswarm steady">
            <system-out></system-out>
        </testcase>
        <testcase name="the run is valid" classname="tickswarm steady">
            <system-out></system-out>
        </testcase>
        <testcase name="the run went to its end" classname="tickswarm steady">
            <system-out></system-out>
        </testcase>
        <testcase name="stalls.max &lt; 5000ms" classname="tickswarm steady">
            <system-out>0 ms</system-out>
        </testcase>
        <testcase name="action.lost_percent &lt;= 1%" classname="tickswarm steady">
            <system-out>0%</system-out>
        </testcase>
        <testcase name="action.p50 &lt; 1000ms" classname="tickswarm steady">
            <system-out>31.1 ms</system-out>
        </testcase>
        <testcase name="disconnects &lt;= 10%" classname="tickswarm steady">
            <system-out>0%</system-out>
        </testcase>
        <testcase name="setbacks &lt;= 20%" classname="tickswarm steady">
            <system-out>0%</system-out>
        </testcase>
        <testcase name="unasked_switches &lt;= 10%" classname="tickswarm steady">
            <system-out>0%</system-out>
        </testcase>
        <testcase name="online &gt;= 95%" classname="tickswarm steady">
            <system-out>100%</system-out>
        </testcase>
    </testsuite>
</testsuites>
