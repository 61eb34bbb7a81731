<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="tickswarm example-new" tests="4" failures="0" errors="0" skipped="0">
    <testcase classname="tickswarm example-new" name="bots joined"><system-out></system-out></testcase>
    <testcase classname="tickswarm example-new" name="the run is valid"><system-out></system-out></testcase>
    <testcase classname="tickswarm example-new" name="the run went to its end"><system-out></system-out></testcase>
    <testcase classname="tickswarm example-new" name="online &gt;= 95%"><system-out>99.99%</system-out></testcase>
  </testsuite>
</testsuites>
