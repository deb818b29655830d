! flags: -Mdlines -Mnodlines
! expect: pass
! -Mnodlines overrides an earlier -Mdlines.
      program main
D     error stop 1
      print '(a)', 'PASS'
      end
