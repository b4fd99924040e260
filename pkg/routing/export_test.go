package routing

// NoticeWait lets the study of notices draw from the machine's own distribution.
var NoticeWait = noticeWait
