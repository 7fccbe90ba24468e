package wire

// A Status is the outcome of a request, as KeeperException.Code lists them.
type Status int32

// The status codes.
const (
	OK                      Status = 0
	SystemError             Status = -1
	RuntimeInconsistency    Status = -2
	DataInconsistency       Status = -3
	ConnectionLoss          Status = -4
	MarshallingError        Status = -5
	Unimplemented           Status = -6
	OperationTimeout        Status = -7
	BadArguments            Status = -8
	UnknownSession          Status = -12
	NewConfigNoQuorum       Status = -13
	ReconfigInProgress      Status = -14
	APIError                Status = -100
	NoNode                  Status = -101
	NoAuth                  Status = -102
	BadVersion              Status = -103
	NoChildrenForEphemerals Status = -108
	NodeExists              Status = -110
	NotEmpty                Status = -111
	SessionExpired          Status = -112
	InvalidCallback         Status = -113
	InvalidACL              Status = -114
	AuthFailed              Status = -115
	SessionMoved            Status = -118
	NotReadOnly             Status = -119
	EphemeralOnLocalSession Status = -120
	NoWatcher               Status = -121
	RequestTimeout          Status = -122
	ReconfigDisabled        Status = -123
	AuthRequired            Status = -124
	QuotaExceeded           Status = -125
	Throttled               Status = -127
)
