// A game on Pitaya, with its default compression and a route dictionary. The argument is tcp or websocket.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/topfreegames/pitaya/v2"
	"github.com/topfreegames/pitaya/v2/acceptor"
	"github.com/topfreegames/pitaya/v2/component"
	"github.com/topfreegames/pitaya/v2/config"
	logging "github.com/topfreegames/pitaya/v2/logger/logrus"
	"github.com/topfreegames/pitaya/v2/session"
)

const delay = 30 * time.Millisecond

type Room struct {
	component.Base
	app      pitaya.Pitaya
	sessions sync.Map
	joins    atomic.Int64
	moves    atomic.Int64
}

type Player struct {
	Name string  `json:"name"`
	X    float64 `json:"x"`
	Z    float64 `json:"z"`
}

type Skill struct {
	ID int `json:"id"`
}

type Done struct {
	Done int `json:"done"`
	// It makes the reply worth compressing.
	Story string `json:"story"`
}

func (room *Room) Join(ctx context.Context, player *Player) (*Done, error) {
	room.joins.Add(1)
	own := room.app.GetSessionFromCtx(ctx)
	room.sessions.Store(player.Name, own)
	return &Done{}, own.Bind(ctx, player.Name)
}

func (room *Room) Move(ctx context.Context, player *Player) {
	room.moves.Add(1)
	player.Name = room.app.GetSessionFromCtx(ctx).UID()
	room.sessions.Range(func(name, other any) bool {
		if name != player.Name && other.(session.Session).Push("moved", player) != nil {
			room.sessions.Delete(name)
		}
		return true
	})
}

func (room *Room) Skill(_ context.Context, skill *Skill) (*Done, error) {
	time.Sleep(delay)
	return &Done{Done: skill.ID, Story: strings.Repeat("and then ", 50)}, nil
}

func (room *Room) Cheat(context.Context, *Skill) (*Done, error) {
	return nil, pitaya.Error(errors.New("not allowed"), "GAME-403")
}

func main() {
	quiet := logrus.New()
	quiet.Level = logrus.FatalLevel
	pitaya.SetLogger(logging.NewWithLogger(quiet))
	settings := config.NewDefaultBuilderConfig()
	settings.PitayaConfig.HearbeatInterval = time.Second
	builder := pitaya.NewDefaultBuilder(true, "connector", pitaya.Standalone, map[string]string{}, settings)
	var listener acceptor.Acceptor = acceptor.NewTCPAcceptor("127.0.0.1:0")
	if os.Args[1] == "websocket" {
		listener = acceptor.NewWSAcceptor("127.0.0.1:0")
	}
	builder.AddAcceptor(listener)
	room := &Room{app: builder.Build()}
	room.app.Register(room, component.WithName("room"), component.WithNameFunc(strings.ToLower))
	if err := room.app.SetDictionary(map[string]uint16{"connector.room.move": 300, "moved": 2}); err != nil {
		panic(err)
	}
	go func() {
		for listener.GetAddr() == "" {
			time.Sleep(10 * time.Millisecond)
		}
		fmt.Printf("{\"port\": %s}\n", strings.TrimPrefix(listener.GetAddr(), "127.0.0.1:"))
		_, _ = io.Copy(io.Discard, os.Stdin)
		time.Sleep(5 * time.Second)
		os.Exit(0)
	}()
	// It returns at SIGTERM.
	room.app.Start()
	fmt.Printf("{\"joins\": %d, \"moves\": %d}\n", room.joins.Load(), room.moves.Load())
}
